// The messages of an ONNX file, with just the fields that rt reads. The numbers are those of onnx.proto.

export interface Entry {
  key?: string;
  value?: string;
}

export interface TensorProto {
  name?: string;
  dims: number[];
  dataType?: number;
  rawData?: Uint8Array;
  /** These five stay in their encoding, in as many pieces as the file has, until they are needed. */
  floatData: Uint8Array[];
  int32Data: Uint8Array[];
  int64Data: Uint8Array[];
  doubleData: Uint8Array[];
  uint64Data: Uint8Array[];
  externalData: Entry[];
  dataLocation?: number;
}

export interface SparseTensorProto {
  values?: TensorProto;
  indices?: TensorProto;
  dims: number[];
}

export interface TypeProto {
  tensor?: { elementType?: number; shape?: { dims: { value?: number; name?: string }[] } };
}

export interface ValueInfoProto {
  name?: string;
  type?: TypeProto;
}

export interface AttributeProto {
  name?: string;
  /** Within a function: the attribute of the call whose value this one has. */
  reference?: string;
  type?: number;
  float?: number;
  int?: bigint;
  string?: string;
  tensor?: TensorProto;
  graph?: GraphProto;
  sparseTensor?: SparseTensorProto;
  floats: number[];
  ints: bigint[];
  strings: string[];
}

export interface NodeProto {
  inputs: string[];
  outputs: string[];
  name?: string;
  opType?: string;
  domain?: string;
  overload?: string;
  attributes: AttributeProto[];
}

export interface GraphProto {
  nodes: NodeProto[];
  initializers: TensorProto[];
  sparseInitializers: SparseTensorProto[];
  inputs: ValueInfoProto[];
  outputs: ValueInfoProto[];
  valueInfo: ValueInfoProto[];
}

export interface OpsetProto {
  domain?: string;
  version?: number;
}

export interface FunctionProto {
  name?: string;
  domain?: string;
  overload?: string;
  inputs: string[];
  outputs: string[];
  defaults: AttributeProto[];
  nodes: NodeProto[];
  opsets: OpsetProto[];
}

export interface ModelProto {
  graph?: GraphProto;
  opsets: OpsetProto[];
  functions: FunctionProto[];
}

/** `int` is rounded to a number, and `long` is exact. The `encoded` kinds keep the bytes of repeated numbers. */
export type ScalarKind = "string" | "bytes" | "int" | "long" | "float" | `encoded${"Varint" | "32" | "64"}`;

export type MessageName =
  | "Model"
  | "Opset"
  | "Function"
  | "Graph"
  | "Node"
  | "Attribute"
  | "ValueInfo"
  | "Type"
  | "TensorType"
  | "Shape"
  | "Dimension"
  | "Tensor"
  | "SparseTensor"
  | "Entry";

export type Field = readonly [name: string, kind: ScalarKind | MessageName, repeated?: "repeated"];

export const SCHEMA: Readonly<Record<MessageName, Readonly<Record<number, Field>>>> = {
  Model: { 7: ["graph", "Graph"], 8: ["opsets", "Opset", "repeated"], 25: ["functions", "Function", "repeated"] },
  Opset: { 1: ["domain", "string"], 2: ["version", "int"] },
  Function: {
    1: ["name", "string"],
    4: ["inputs", "string", "repeated"],
    5: ["outputs", "string", "repeated"],
    7: ["nodes", "Node", "repeated"],
    9: ["opsets", "Opset", "repeated"],
    10: ["domain", "string"],
    11: ["defaults", "Attribute", "repeated"],
    13: ["overload", "string"],
  },
  Graph: {
    1: ["nodes", "Node", "repeated"],
    5: ["initializers", "Tensor", "repeated"],
    11: ["inputs", "ValueInfo", "repeated"],
    12: ["outputs", "ValueInfo", "repeated"],
    13: ["valueInfo", "ValueInfo", "repeated"],
    15: ["sparseInitializers", "SparseTensor", "repeated"],
  },
  Node: {
    1: ["inputs", "string", "repeated"],
    2: ["outputs", "string", "repeated"],
    3: ["name", "string"],
    4: ["opType", "string"],
    5: ["attributes", "Attribute", "repeated"],
    7: ["domain", "string"],
    8: ["overload", "string"],
  },
  Attribute: {
    1: ["name", "string"],
    2: ["float", "float"],
    3: ["int", "long"],
    4: ["string", "string"],
    5: ["tensor", "Tensor"],
    6: ["graph", "Graph"],
    7: ["floats", "float", "repeated"],
    8: ["ints", "long", "repeated"],
    9: ["strings", "string", "repeated"],
    20: ["type", "int"],
    21: ["reference", "string"],
    22: ["sparseTensor", "SparseTensor"],
  },
  ValueInfo: { 1: ["name", "string"], 2: ["type", "Type"] },
  Type: { 1: ["tensor", "TensorType"] },
  TensorType: { 1: ["elementType", "int"], 2: ["shape", "Shape"] },
  Shape: { 1: ["dims", "Dimension", "repeated"] },
  Dimension: { 1: ["value", "int"], 2: ["name", "string"] },
  Tensor: {
    1: ["dims", "int", "repeated"],
    2: ["dataType", "int"],
    4: ["floatData", "encoded32", "repeated"],
    5: ["int32Data", "encodedVarint", "repeated"],
    7: ["int64Data", "encodedVarint", "repeated"],
    8: ["name", "string"],
    9: ["rawData", "bytes"],
    10: ["doubleData", "encoded64", "repeated"],
    11: ["uint64Data", "encodedVarint", "repeated"],
    13: ["externalData", "Entry", "repeated"],
    14: ["dataLocation", "int"],
  },
  SparseTensor: { 1: ["values", "Tensor"], 2: ["indices", "Tensor"], 3: ["dims", "int", "repeated"] },
  Entry: { 1: ["key", "string"], 2: ["value", "string"] },
};
