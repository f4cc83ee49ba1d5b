const { baseTable, Slot } = require("@rt/hal/driver");
const { openDevice } = require("./driver.node");

const info = { uri: "bytes://0", name: "A device that only moves bytes" };

exports.bytes = {
  name: "bytes",
  listDevices: () => [info],
  open(_path, options) {
    const slot = Slot.take();
    openDevice(baseTable, slot.id, options.abi);
    const loadExecutable = () => {
      throw new Error("this device runs no kernels");
    };
    return { info, slot, id: "bytes", executableFormats: [], query: () => undefined, loadExecutable };
  },
};
