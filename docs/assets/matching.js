// Find the catalogue's failures in a log, the likeliest cause first.
// This follows src/hpcguide/failures/matching.py, which gives the reasons and makes `catalogue`.

export function matcherOf(catalogue) {
  const { causeRank, nearLines, quietLines, shownCharacters } = catalogue;
  const otherException = catalogue.failures.find(({ id }) => id === catalogue.otherException);
  const invisible = new RegExp(catalogue.patterns.invisible, "g");
  const is = Object.fromEntries(
    Object.entries(catalogue.patterns).map(([name, text]) => [name, new RegExp(text)]),
  );
  const compiled = (flags) =>
    catalogue.failures.flatMap((failure) =>
      failure.expressions.map((text) => [new RegExp(text, flags), failure]),
    );
  const [exact, anyCase] = [compiled(""), compiled("i")];

  function* read(log) {
    let [inTraceback, nearUntil, ignoringUntil] = [false, -1, -1];
    for (const [index, raw] of log.split("\n").entries()) {
      const [number, text] = [index + 1, lastDrawn(raw).replace(invisible, "").trimEnd()];
      const endsTraceback = inTraceback && number <= nearUntil && is.closing.test(text);
      const isException = endsTraceback || is.exception.test(text);
      inTraceback = (inTraceback && !isException) || is.traceback.test(text);
      if (is.frame.test(text)) nearUntil = number + nearLines;
      if (is.ignored.test(text)) ignoringUntil = number + quietLines;
      else if (isException && number <= ignoringUntil) ignoringUntil = -1;
      else yield { text, number, endsTraceback, isException };
    }
  }

  function matchesOn(text, expressions) {
    return expressions
      .map(([expression, failure]) => ({ match: expression.exec(text), failure }))
      .filter(({ match }) => match)
      .sort((a, b) => a.failure.broad - b.failure.broad || a.match.index - b.match.index);
  }

  function isHarmless({ match, failure }) {
    const [before, after] = [match.input.slice(0, match.index), match.input.slice(endOf(match))];
    return (is.harmless.test(before) || is.retried.test(after)) && !failure.printedAsWarning;
  }

  function bestOn({ text, endsTraceback, isException }) {
    const best = matchesOn(text, exact).find((each) => endsTraceback || !isHarmless(each));
    const isFar = best && endOf(best.match) > shownCharacters;
    const start = isFar ? Math.max(0, best.match.index - shownCharacters / 3) : 0;
    const stopped = isException && (endsTraceback || !is.retried.test(text));
    const failure = best?.failure ?? (stopped ? otherException : null);
    return [failure, text.slice(start, start + shownCharacters).trim()];
  }

  function* sightings(log) {
    let [unsure, burst, last] = [null, 0, 0];
    for (const line of read(log)) {
      const { number, isException } = line;
      if (unsure && number - unsure.number > nearLines) {
        yield unsure;
        unsure = null;
      }
      if (is.chained.test(line.text)) unsure = null;
      const [failure, shown] = bestOn(line);
      if (failure || is.frame.test(line.text)) {
        if (number - last > quietLines) burst += 1;
        last = number;
      }
      if (!failure) continue;
      const seen = { failure, line: shown, number, burst, isException };
      if (failure === otherException) {
        unsure ??= seen;
        continue;
      }
      if (unsure && (isException || !failure.mayExplainException)) yield unsure;
      else if (unsure) seen.isException = true;
      unsure = null;
      yield seen;
    }
    if (unsure) yield unsure;
  }

  function causes(log) {
    const first = new Map();
    for (const seen of sightings(log)) {
      const earlier = first.get(seen.failure.id);
      if (!earlier || earlier.burst < seen.burst) first.set(seen.failure.id, seen);
    }
    const all = [...first.values()];
    const timedOut = all.some((seen) => seen.failure.isTimeLimit);
    const outlived = (seen) => timedOut && !(seen.isException || seen.failure.isTimeLimit);
    return all.sort(
      (a, b) =>
        a.failure.rank - b.failure.rank ||
        b.burst - a.burst ||
        outlived(a) - outlived(b) ||
        a.number - b.number,
    );
  }

  // A search box holds one line, however many were pasted, and what is typed may be in lower case.
  function quotedIn(query) {
    const found = [exact, anyCase].flatMap((each) => matchesOn(query, each).map((one) => one.failure));
    return found.find((failure) => failure.rank <= causeRank && !failure.broad) ?? found[0];
  }

  return { causes, quotedIn };
}

const endOf = (match) => match.index + match[0].length;

// A progress bar draws over itself.
const lastDrawn = (line) => line.replace(/[\r\0]+$/, "").split("\r").pop();
