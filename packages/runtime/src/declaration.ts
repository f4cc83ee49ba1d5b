export interface Declaration {
  readonly argumentNames: readonly string[];
  readonly resultNames: readonly string[];
  /** For each result that is a tensor of unsigned integers, its element type. */
  readonly unsignedResults: readonly (string | undefined)[];
}

/** Drops the `{...}` attributes, which may hold anything. */
function withoutAttributes(text: string): string {
  let depth = 0;
  return text.replace(/"(?:[^"\\]|\\.)*"|[{}]|[^"{}]+/g, (token) => {
    if (token === "{") depth++;
    const kept = depth === 0 ? token : "";
    if (token === "}") depth--;
    return kept;
  });
}

function namesIn(list: string): string[] {
  return Array.from(list.matchAll(/(?:\(|, )%(.*?): /g), (match) => match[1]);
}

/** The names in an `iree.abi.declaration`, as in `sync func @main(%ids: tensor<?xi64>) -> (%logits: tensor<?xf32>)`. */
export function parseDeclaration(text: string | undefined): Declaration {
  const [argumentList, resultList = ""] = withoutAttributes(text ?? "").split(") -> ");
  const unsignedResults = resultList.split(", %").map((result) => /: tensor<(?:[\d?]+x)*(ui\d+)>/.exec(result)?.[1]);
  return { argumentNames: namesIn(argumentList), resultNames: namesIn(resultList), unsignedResults };
}
