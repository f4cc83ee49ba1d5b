// Calls tp8_mlp several times, whatever fails, and prints how each step went.
import { load, tensor } from "@rt/runtime";
import { args, assertNothingLeft, disposeAll, openHip } from "./devices.mjs";

const CALLS = 4;
const owned = [];

function own(resource) {
  owned.push(resource);
  return resource;
}

function report(error) {
  if (error.name !== "RtError") throw error;
  console.log(`${error.code}: ${error.message.replaceAll("\n", " ")}`);
}

async function callRepeatedly() {
  const device = [];
  for (let index = 0; index < 8; index++) device.push(own(await openHip(index)));
  const parameters = { model: device.map((_, index) => `weights.rank${index}.irpa`) };
  const model = own(await load(args[0], { device, parameters }));
  const input = own(tensor(new Uint16Array(32), [2, 16], "f16"));
  for (let call = 0; call < CALLS; call++) {
    try {
      // Results are kept, so that each call binds other memory.
      await own(call % 2 ? model.callSync("main", [input]) : await model.call("main", [input])).read();
      console.log("ok");
    } catch (error) {
      report(error);
    }
  }
}

await callRepeatedly().catch(report);
disposeAll(owned);
await assertNothingLeft();
