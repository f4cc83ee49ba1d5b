/** A queue whose operations take constant time at any length, as `Array.shift` and a Set's first item do not. */
export class Fifo<T> {
  private front: T[] = [];
  private back: T[] = [];

  get length(): number {
    return this.front.length + this.back.length;
  }

  push(item: T): void {
    this.back.push(item);
  }

  shift(): T | undefined {
    if (this.front.length === 0) [this.front, this.back] = [this.back.reverse(), this.front];
    return this.front.pop();
  }
}
