import { expect, test } from "vitest";
import { succeed } from "../../../test/support/run-process.ts";
import { formatCommand } from "../src/shell.ts";

test("a shell reads a suggested command as the words that it was made of", async () => {
  const words = ["--module=my model.vmfb", "it's", "$HOME", "`a`", "*", "~", "", "a\nb", "#;|&", "2xf32=@x.bin"];
  const command = formatCommand(["printf", "[%s]", ...words]);
  expect(await succeed(["sh", "-c", command])).toBe(words.map((word) => `[${word}]`).join(""));
});
