function editDistance(from: string, to: string): number {
  const row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 1; i <= from.length; i++) {
    let diagonal = row[0]++;
    for (let j = 1; j <= to.length; j++) {
      const replaced = diagonal + (from[i - 1] === to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = Math.min(replaced, row[j] + 1, row[j - 1] + 1);
    }
  }
  return row[to.length];
}

/** The names that `wanted` could be a misspelling of, nearest first. */
export function nearestNames(wanted: string, names: Iterable<string>, maxCount: number = 3): string[] {
  const clip = (name: string): string => name.slice(0, 200).toLowerCase();
  return [...names]
    .map((name) => ({ name, distance: editDistance(clip(wanted), clip(name)) }))
    .filter(({ name, distance }) => distance <= Math.max(2, Math.max(wanted.length, name.length) / 2))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, maxCount)
    .map(({ name }) => name);
}
