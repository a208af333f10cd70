// Find the catalogue's failures in a log, the likeliest cause first.
// This follows src/hpcguide/failures/matching.py, which gives the reasons and makes `catalogue`.

export function matcherOf(catalogue) {
  const { exception, causeRank, messageLines, quietLines, shownCharacters } = catalogue;
  const invisible = new RegExp(catalogue.patterns.invisible, "g");
  const [harmless, retried, ignored, chained] = ["harmless", "retried", "ignored", "chained"].map(
    (name) => new RegExp(catalogue.patterns[name]),
  );
  const compiled = (flags) =>
    catalogue.failures.flatMap((failure) =>
      failure.expressions.map((text) => [new RegExp(text, flags), failure]),
    );
  const [exact, anyCase] = [compiled(""), compiled("i")];

  function matchesOn(line, expressions) {
    return expressions
      .map(([expression, failure]) => ({ match: expression.exec(line), failure }))
      .filter(({ match }) => match)
      .sort((a, b) => a.failure.breadth - b.failure.breadth || a.match.index - b.match.index);
  }

  function isHarmless({ match, failure }) {
    const [before, after] = [match.input.slice(0, match.index), match.input.slice(endOf(match))];
    return (harmless.test(before) || retried.test(after)) && !failure.printedAsWarning;
  }

  function* sightings(lines) {
    let [unsure, ignoringUntil] = [null, 0];
    for (const [index, raw] of lines.entries()) {
      const [number, line] = [index + 1, lastDrawn(raw).replace(invisible, "").trimEnd()];
      if (unsure && number - unsure.number > messageLines) {
        yield unsure;
        unsure = null;
      }
      if (chained.test(line)) unsure = null;
      if (ignored.test(line)) {
        ignoringUntil = number + quietLines;
        continue;
      }
      const all = matchesOn(line, exact);
      const { match, failure } = all.find((each) => !isHarmless(each)) ?? {};
      if (!match) continue;
      const isLong = endOf(match) > shownCharacters;
      const start = isLong ? Math.max(0, match.index - shownCharacters / 3) : 0;
      const seen = { failure, number, line: line.slice(start, start + shownCharacters).trim() };
      if (number <= ignoringUntil && all.some((each) => each.failure.id === exception)) {
        ignoringUntil = 0;
      } else if (failure.id === exception) {
        unsure ??= seen;
      } else {
        if (unsure && !failure.mayExplainException) yield unsure;
        unsure = null;
        yield seen;
      }
    }
    if (unsure) yield unsure;
  }

  function causes(log) {
    const first = new Map();
    let [burst, last] = [0, 0];
    for (const seen of sightings(log.split("\n"))) {
      if (seen.number - last > quietLines) burst += 1;
      last = seen.number;
      const earlier = first.get(seen.failure.id);
      if (!earlier || earlier.burst < burst) first.set(seen.failure.id, { ...seen, burst });
    }
    return [...first.values()].sort(
      (a, b) => a.failure.rank - b.failure.rank || b.burst - a.burst || a.number - b.number,
    );
  }

  // A search box holds one line, however many were pasted, and what is typed may be in lower case.
  function quotedIn(query) {
    const found = [exact, anyCase].flatMap((each) => matchesOn(query, each).map((one) => one.failure));
    const known = found.filter((failure) => failure.id !== exception);
    return known.find((failure) => failure.rank <= causeRank && !failure.breadth) ?? known[0];
  }

  return { causes, quotedIn };
}

const endOf = (match) => match.index + match[0].length;

// A progress bar draws over itself.
const lastDrawn = (line) => line.replace(/[\r\0]+$/, "").split("\r").pop();
