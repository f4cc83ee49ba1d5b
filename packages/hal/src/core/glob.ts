/** Whether `text` matches a pattern in which `*` is any run of characters and `?` any one. No pattern makes it slow. */
export function matchesPattern(text: string, pattern: string): boolean {
  let inText = 0;
  let inPattern = 0;
  let afterStar = -1;
  let starCovers = 0;
  while (inText < text.length) {
    if (pattern[inPattern] === "*") {
      afterStar = ++inPattern;
      starCovers = inText;
    } else if (pattern[inPattern] === "?" || pattern[inPattern] === text[inText]) {
      inText++;
      inPattern++;
    } else if (afterStar >= 0) {
      inPattern = afterStar;
      inText = ++starCovers;
    } else {
      return false;
    }
  }
  while (pattern[inPattern] === "*") inPattern++;
  return inPattern === pattern.length;
}
