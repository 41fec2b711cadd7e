// Moves between views without loading the page again.

let show = null;

/** Going to the present address keeps the reader's position, unless it is `afresh`. */
export function go(address, { afresh = false } = {}) {
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  else if (afresh) history.replaceState(null, "");
  show();
}

/** Keeps a view's own state in its address, without a step in the history. */
export function remember(name, value) {
  const url = new URL(location.href);
  if (value == null || value === "") url.searchParams.delete(name);
  else url.searchParams.set(name, value);
  history.replaceState(history.state, "", url);
}

export function onNavigation(listener) {
  show = listener;
  window.addEventListener("popstate", () => show());
  document.addEventListener("click", (event) => {
    const href = event.target.closest("a")?.getAttribute("href");
    const isPlain = !(event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
    if (href?.startsWith("/ui") && isPlain && !event.defaultPrevented) {
      event.preventDefault();
      go(href, { afresh: true });
    }
  });
}
