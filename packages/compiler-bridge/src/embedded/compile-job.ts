import { readFile, writeFile } from "node:fs/promises";
import type { Resource } from "@rt/base";
import type { CompileJob } from "../child-compiler.ts";
import type { Diagnostic } from "../diagnostics.ts";
import { Session } from "./session.ts";

export async function compileInProcess({
  input,
  alias,
  flags,
  output,
  signal,
}: CompileJob): Promise<readonly Diagnostic[]> {
  const owned: Resource[] = [];
  const own = <T extends Resource>(resource: T): T => {
    owned.push(resource);
    return resource;
  };
  try {
    const session = own(await Session.create({ flags, signal }));
    const source = own(await session.openSource(alias ? { text: await readFile(input, "utf8"), name: alias } : input));
    const invocation = own(session.createInvocation());
    await invocation.parse(source, { signal });
    await invocation.compile({ signal });
    const module = own(await invocation.outputModule());
    await writeFile(output, own(module.map()).view());
    return invocation.diagnostics;
  } finally {
    for (const resource of owned) resource.dispose();
  }
}
