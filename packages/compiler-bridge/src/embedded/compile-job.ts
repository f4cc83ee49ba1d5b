import { readFile, writeFile } from "node:fs/promises";
import type { Resource } from "@rt/base";
import { type CompileJob, withUsersName } from "../child-compiler.ts";
import { CompileError, type Diagnostic } from "../diagnostics.ts";
import { Session } from "./session.ts";

export async function compileInProcess(job: CompileJob): Promise<readonly Diagnostic[]> {
  const { input, name, flags, output, signal } = job;
  const renamed = (diagnostics: readonly Diagnostic[]): Diagnostic[] =>
    diagnostics.map((each) => (each.file ? { ...each, file: withUsersName(each.file, job) } : each));
  const owned: Resource[] = [];
  const own = <T extends Resource>(resource: T): T => {
    owned.push(resource);
    return resource;
  };
  try {
    const session = own(await Session.create({ flags, signal }));
    const source = own(await session.openSource(name ? { text: await readFile(input, "utf8"), name } : input));
    const invocation = own(session.createInvocation());
    await invocation.parse(source, { signal });
    await invocation.compile({ signal });
    const module = own(await invocation.outputModule());
    await writeFile(output, own(module.map()).view());
    return renamed(invocation.diagnostics);
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    throw new CompileError(error.code, withUsersName(error.message, job), renamed(error.diagnostics));
  } finally {
    for (const resource of owned) resource.dispose();
  }
}
