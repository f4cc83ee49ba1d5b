# An addon of its own, which is loaded only when a program makes a channel.
file(GLOB RT_MPI_SOURCES CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cc")
rt_add_addon(rt_mpi ${RT_MPI_SOURCES})
target_include_directories(rt_mpi PRIVATE "${RT_PACKAGES}/hal/include")
set_target_properties(rt_mpi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
