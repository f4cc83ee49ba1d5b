export { decodeNpy, encodeNpy, type HostArray, readNpy, writeNpy } from "./npy/npy.ts";
