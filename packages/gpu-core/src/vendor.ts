/** A shared library of the vendor's. */
export interface LibraryFacts {
  /** As in "AMD's HIP library". */
  readonly title: string;
  /** Its file names, best first. */
  readonly names: readonly string[];
  /** The folder that the user has named in the environment. It comes before all others. */
  readonly chosenFolder?: () => string | undefined;
  /** Where else to look, after the places that the system's loader knows. */
  readonly folders: () => readonly string[];
  /** What to install. */
  readonly source: string;
}

/** The TypeScript half of what differs between vendors. The native half is native/vendor.h. */
export interface Vendor {
  /** The scheme of its URIs, the id of its devices, the prefix of its options, and its compile target. */
  readonly name: string;
  readonly summary: string;
  /** The folder of the package that holds its addon. */
  readonly packageFolder: string;
  readonly library: LibraryFacts;
  readonly collectivesLibrary: LibraryFacts;
  /** Whether it replays graphs where no option says. */
  readonly prefersGraphs: boolean;
  readonly executableFormats: readonly string[];
  /** The file identifier of its executables. */
  readonly identifier: string;
  /** Throws where an image is malformed, or cannot run on `architecture`. The library takes no length with an image. */
  checkImage(image: Buffer, format: string, architecture: string): void;
  query?(category: string, key: string, architecture: string): number | undefined;
}
