// Writes the container of packages/gpu-core/schema/executable.fbs, for tests that bring their own kernels.
import { Builder } from "flatbuffers";

function offsets(builder, elements) {
  builder.startVector(4, elements.length, 4);
  for (const element of elements.toReversed()) builder.addOffset(element);
  return builder.endVector();
}

function addKernel(builder, { name, image = 0, block = [1, 1, 1], sharedBytes = 0, constants = 0, bindings = 0 }) {
  const nameOffset = builder.createString(name);
  builder.startVector(8, bindings, 8);
  for (let index = 0; index < bindings; index++) builder.addInt64(0n);
  const flags = builder.endVector();
  builder.startObject(6);
  builder.addFieldInt32(0, image, 0);
  builder.addFieldOffset(1, nameOffset, 0);
  builder.prep(4, 12);
  for (const size of block.toReversed()) builder.writeInt32(size);
  builder.addFieldStruct(2, builder.offset(), 0);
  builder.addFieldInt32(3, sharedBytes, 0);
  builder.addFieldInt32(4, constants, 0);
  builder.addFieldOffset(5, flags, 0);
  return builder.endObject();
}

function addImage(builder, image) {
  const bytes = builder.createString(image);
  builder.startObject(1);
  builder.addFieldOffset(0, bytes, 0);
  return builder.endObject();
}

/** As compilers before 3.9 write it, with no header. */
export function writeContainer(identifier, images, kernels) {
  const builder = new Builder();
  const kernelTables = kernels.map((kernel) => addKernel(builder, kernel));
  const imageTables = images.map((image) => addImage(builder, image));
  const vectors = [offsets(builder, kernelTables), offsets(builder, imageTables)];
  builder.startObject(2);
  vectors.forEach((vector, slot) => builder.addFieldOffset(slot, vector, 0));
  builder.finish(builder.endObject(), identifier);
  return Buffer.from(builder.asUint8Array());
}
