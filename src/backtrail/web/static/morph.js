// Makes an element like a newer copy of it, leaving alone what has not changed: focus, selection, folds.

const keyOf = (node) => (node.nodeType === Node.ELEMENT_NODE ? node.getAttribute("id") ?? node.getAttribute("data-key") : null);

// `data-keep` spares an element always, or only in a refresh, which the user did not ask for.
export function morph(old, fresh, isRefresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const keep = old.getAttribute("data-keep");
  if (keep === "always" || (keep && isRefresh) || old.isEqualNode(fresh)) return;
  const value = fresh.value;
  copyAttributes(old, fresh, isRefresh);
  morphChildren(old, fresh, isRefresh);
  if (old.matches("input, select") && old !== document.activeElement) {
    old.value = value;
    old.checked = fresh.checked;
  }
}

// A refresh leaves folds as the user has them.
function copyAttributes(old, fresh, isRefresh) {
  const isCopied = (name) => name !== "open" || !isRefresh;
  for (const name of old.getAttributeNames().filter(isCopied)) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (isCopied(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh, isRefresh) {
  const identity = (node) => `${node.nodeName} ${keyOf(node) ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept === next && kept) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) morph(kept, node, isRefresh);
  }
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}
