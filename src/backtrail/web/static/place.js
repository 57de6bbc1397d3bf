// Where the reader is on a page: the row at the top, the one with the focus, and those that are unfolded.

const MOST_UNFOLDED = 200;

const inMain = (selector) => [...document.querySelectorAll(`main ${selector}`)];
const keyOf = (element) => element.getAttribute("id") ?? element.dataset.key;
const withKey = (key) => inMain(":is([id], [data-key])").filter((element) => keyOf(element) === key);

// The recap may show one session in two rows.
const nameOf = (element) => element && [keyOf(element), withKey(keyOf(element)).indexOf(element)];
const named = (name) => name && (withKey(name[0])[name[1]] ?? withKey(name[0])[0]);

// Where the bars that stay at the top end.
export const upperEdge = () => Math.max(0, document.querySelector(".session-bar, .masthead:not(:has(~ main .session-bar))").getBoundingClientRect().bottom);

export function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > upperEdge() && top < innerHeight;
}

export const unfoldedNumbers = () =>
  inMain("[data-number]:is([data-unfolded], :has(> details[open]))").slice(-MOST_UNFOLDED).map((row) => row.dataset.number);

export function currentPlace() {
  const edge = upperEdge();
  const row = inMain("[data-focus]").find(isInView) ?? inMain("[data-row]").find((each) => each.getBoundingClientRect().bottom > edge);
  const active = document.activeElement;
  const focused = active.closest("main [data-row]") ?? (active.matches("main :is([id], [data-key]):not(input[type=search])") ? active : null);
  return {
    scroll: scrollY,
    row: nameOf(row),
    top: row?.getBoundingClientRect().top,
    focused: nameOf(focused),
    near: row?.dataset.number,
    open: unfoldedNumbers(),
  };
}

export function goTo(place) {
  // At the top of a list one stays there, whatever rows have come since.
  const row = (place.scroll || place.near) && named(place.row);
  if (row) scrollBy(0, row.getBoundingClientRect().top - place.top);
  else scrollTo(0, place.scroll);
  if (document.activeElement === document.body) named(place.focused)?.focus({ preventScroll: true });
}

// The address of a page with the rows that a place needs.
export function covering(url, place) {
  const address = new URL(url, location);
  if (place?.near) address.searchParams.set("near", place.near);
  for (const number of place?.open ?? []) address.searchParams.append("open", number);
  return address;
}
