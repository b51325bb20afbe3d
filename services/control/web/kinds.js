// The key to the game's kinds of entity, with a checkbox that shows or hides each.

import { css, kindColour } from "./colours.js";
import { $, element, setText, showRows } from "./dom.js";
import { count } from "./format.js";

/** `names` are the kinds by index. A game with only players needs no key. */
export function showKinds(names, map) {
  const counts = names.map(() => 0);
  for (const kind of map.crowd.kinds) counts[kind]++;
  const makeRow = (kind) => {
    const box = element("input", { type: "checkbox", checked: true });
    box.style.accentColor = css(kindColour(kind));
    box.onchange = () => {
      map.crowd.hiddenKinds[kind] = !box.checked;
      map.animate();
    };
    return element("label", {}, box, element("span"));
  };
  const fillRow = (row, kind) => setText(row.lastChild, ` ${names[kind]} ${count(counts[kind])}`);
  const shown = names.length > 1 && map.crowd.ids.length > 0 ? [...names.keys()] : [];
  showRows($("kinds"), shown, (kind) => kind, makeRow, fillRow);
}
