export const DOUBLE = `func.func @main(%x: tensor<?xf64>) -> tensor<?xf64> {
  %doubled = arith.addf %x, %x : tensor<?xf64>
  return %doubled : tensor<?xf64>
}`;

/** The fault is at line 2, column 3. */
export const MISSPELT = "func.func @main() {\n  retrun\n}";
