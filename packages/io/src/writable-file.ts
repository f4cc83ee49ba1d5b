import * as fs from "node:fs";
import { promisify } from "node:util";
import { RtError } from "@rt/base";
import { draftPath, NativeBytes } from "@rt/base/internal";
import { writeBytes } from "@rt/formats/internal";
import { step, type Steps } from "./steps.ts";

function identityOf(path: string): string {
  const { dev, ino, size, mtimeNs } = fs.statSync(path, { bigint: true });
  return [dev, ino, size, mtimeNs].join();
}

/** A file that programs may change. It is never written in place: a changed copy takes its name. */
export class WritableFile {
  readonly path: string;
  identity: string;

  constructor(path: string) {
    this.path = fs.realpathSync(path);
    fs.accessSync(this.path, fs.constants.W_OK);
    this.identity = identityOf(this.path);
  }

  checkUnchanged(): void {
    if (identityOf(this.path) === this.identity) return;
    throw new RtError("ABORTED", `${this.path} has been changed by another writer; open it again to write to it`);
  }
}

/** A copy of a file, in the making. Always `close` it. */
export class FileDraft {
  private readonly file: WritableFile;
  private readonly path: string;
  private readonly original: string;
  private descriptor: number | undefined;

  constructor(file: WritableFile) {
    this.file = file;
    this.original = file.identity;
    this.path = draftPath(file.path);
  }

  *begin(): Steps {
    this.file.checkUnchanged();
    // Where the file system can share blocks, the copy costs nothing.
    const mode = fs.constants.COPYFILE_EXCL | fs.constants.COPYFILE_FICLONE;
    yield* step(
      () => fs.copyFileSync(this.file.path, this.path, mode),
      () => fs.promises.copyFile(this.file.path, this.path, mode),
    );
    this.descriptor = fs.openSync(this.path, "r+");
  }

  write(bytes: Uint8Array, position: number): Steps {
    const descriptor = this.descriptor as number;
    const writeLater = async (): Promise<void> => {
      for (let done = 0; done < bytes.length;) {
        done += (await promisify(fs.write)(descriptor, bytes, done, bytes.length - done, position + done)).bytesWritten;
      }
    };
    return step(() => writeBytes(descriptor, bytes, position), writeLater);
  }

  flush(): Steps {
    const descriptor = this.descriptor as number;
    return step(
      () => fs.fsyncSync(descriptor),
      () => promisify(fs.fsync)(descriptor),
    );
  }

  checkCurrent(): void {
    this.file.checkUnchanged();
    if (this.file.identity === this.original) return;
    throw new RtError("ABORTED", `another call wrote to ${this.file.path} meanwhile; this write was not made`);
  }

  /** Puts the copy in the file's place, and gives its content. */
  commit(): NativeBytes {
    fs.renameSync(this.path, this.file.path);
    this.file.identity = identityOf(this.file.path);
    return NativeBytes.mapFile(this.file.path, { readOnly: true });
  }

  close(): void {
    if (this.descriptor !== undefined) fs.closeSync(this.descriptor);
    this.descriptor = undefined;
    fs.rmSync(this.path, { force: true });
  }
}
