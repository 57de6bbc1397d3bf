// Marks the words that a search or a find asked for, and brings one of them into view.
// Highlights leave the elements as they are, so a later morph finds nothing to undo.

import { upperEdge } from "./place.js";

const MOST_MARKS = 2000;
const NEARBY_CHARACTERS = 200;
// What the app adds to a turn.
const LABELS = ".anchor, .badge, .tallies, .delegated, .origin, .turn > header, .call summary b, [open] > summary .gist";

function pattern() {
  const given = new URLSearchParams(location.search);
  const words = [...given.getAll("find"), ...given.getAll("mark")].map((word) => word.trim()).filter(Boolean);
  return words.length ? new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "giu") : null;
}

// A match may span several nodes, as in coloured code.
export function matchesIn(root) {
  const wanted = pattern();
  if (!wanted) return [];
  const pieces = [];
  let text = "";
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT, (node) =>
    node.nodeType === Node.TEXT_NODE ? NodeFilter.FILTER_ACCEPT : node.matches(LABELS) ? NodeFilter.FILTER_REJECT : NodeFilter.FILTER_SKIP,
  );
  while (walker.nextNode()) {
    pieces.push({ node: walker.currentNode, start: text.length });
    text += walker.currentNode.data;
  }
  let place = 0;
  const point = (offset, reach) => {
    while (pieces[place + 1]?.start <= reach) place += 1;
    return [pieces[place].node, offset - pieces[place].start];
  };
  const matches = [];
  for (const { 0: word, index } of text.matchAll(wanted)) {
    const range = new Range();
    range.setStart(...point(index, index));
    range.setEnd(...point(index + word.length, index + word.length - 1));
    if (matches.push({ range, index, word: word.toLowerCase() }) >= MOST_MARKS) break;
  }
  return matches;
}

export function markWords() {
  const matches = [...document.querySelectorAll("main [data-marked]")].flatMap(matchesIn);
  CSS.highlights?.set("found", new Highlight(...matches.map((match) => match.range)));
}

// Where most of the words stand together, which is what the hit's snippet showed.
export function densest(matches) {
  const variety = ({ index }) =>
    new Set(matches.filter((other) => other.index >= index && other.index < index + NEARBY_CHARACTERS).map((other) => other.word)).size;
  const varieties = matches.map(variety);
  return matches[varieties.indexOf(Math.max(...varieties))];
}

// It may lie in a fold, far down a long turn, or inside a box with a scrollbar of its own.
export function reveal({ range }) {
  const offset = (from) => range.getBoundingClientRect().top - from;
  for (let box = range.startContainer.parentElement; box !== document.body; box = box.parentElement) {
    if (box.matches("details") && !box.querySelector("summary").contains(range.startContainer)) box.open = true;
    if (box.scrollHeight > box.clientHeight) box.scrollBy(0, offset(box.getBoundingClientRect().top + box.clientHeight / 3));
  }
  if (offset(upperEdge()) < 0 || offset(innerHeight - 80) > 0) scrollBy(0, offset(innerHeight / 2));
}
