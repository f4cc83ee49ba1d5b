/** Passes a text on piece by piece, up to the first stop string. */
export class StopStrings {
  isFound: boolean = false;
  /** What may turn out to begin one. */
  #held = "";

  constructor(private readonly stops: readonly string[]) {}

  pass(piece: string, isLast: boolean): string {
    const text = this.#held + piece;
    const first = Math.min(...this.stops.map((stop) => text.indexOf(stop)).filter((index) => index >= 0));
    this.isFound = first < Infinity;
    if (this.isFound || isLast) return text.slice(0, first);
    let safe = 0;
    while (safe < text.length && !this.stops.some((stop) => stop.startsWith(text.slice(safe)))) safe++;
    this.#held = text.slice(safe);
    return text.slice(0, safe);
  }
}
