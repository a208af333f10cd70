// What the theme leaves out for readers with a keyboard or a screen reader.

const SCROLLERS = ".md-typeset__scrollwrap, pre > code";

export function mendAccess() {
  document.querySelector(".md-search")?.setAttribute("aria-label", "Search");
  // A table or a block that is wider than the screen can be scrolled only if it takes the focus.
  const watcher = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) {
        target.tabIndex = 0;
      }
      target.classList.toggle("is-wide", target.scrollWidth > target.clientWidth);
    }
  });
  for (const box of document.querySelectorAll(SCROLLERS)) {
    watcher.observe(box);
  }
}
