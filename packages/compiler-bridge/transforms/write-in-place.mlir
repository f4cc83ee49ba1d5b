// A function that overwrites a mutable torch tensor imports it as borrowed. Compiler 3.14 will not change borrowed
// storage in place, so each call copies the whole tensor, and often copies it back. This marks as consumed each import
// whose storage the function overwrites in any case, as the compiler's own ABI does for `iree.abi.output`.
// It is in MLIR's generic form, which changes least between releases.
!op = !transform.any_op
!value = !transform.any_value
!count = !transform.param<i64>
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op {transform.readonly}) {
    %imports = "transform.structured.match"(%module) <{ops = ["hal.tensor.import"]}> : (!op) -> !op
    %aliases = "transform.structured.match"(%module) <{ops = ["hal.tensor.alias"]}> : (!op) -> !op
    %operands = "transform.get_operand"(%aliases) <{is_all, raw_position_list = array<i64>}> : (!op) -> !value
    %aliased = "transform.merge_handles"(%operands) <{deduplicate}> : (!value) -> !value
    %count = "transform.num_associations"(%aliased) : (!value) -> !count
    "transform.foreach"(%imports) ({
    ^bb0(%import: !op):
      // An import's buffer is among the aliased ones where adding it leaves their count as it is.
      %buffer = "transform.get_operand"(%import) <{raw_position_list = array<i64: 0>}> : (!op) -> !value
      %joined = "transform.merge_handles"(%aliased, %buffer) <{deduplicate}> : (!value, !value) -> !value
      %joined_count = "transform.num_associations"(%joined) : (!value) -> !count
      // The inner sequence stops where the counts differ, and the outer one takes that as no failure.
      transform.sequence %import : !op failures(suppress) {
      ^bb0(%outer: !op):
        transform.sequence %outer : !op failures(propagate) {
        ^bb0(%inner: !op):
          transform.match.param.cmpi eq %count, %joined_count : !count
          "transform.annotate"(%inner) <{name = "consume"}> : (!op) -> ()
        }
      }
      transform.yield
    }) : (!op) -> ()
    transform.yield
  }
}
