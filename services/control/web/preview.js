// Which plan the map shows: the one in force, or a dry run that an operator may then apply.

import { operate } from "./account.js";
import { change } from "./api.js";
import { $, element, setText } from "./dom.js";
import { FIGURES, moves } from "./format.js";

export class Preview {
  #inForce = { epoch: null, servers: [], owners: [], fragment_cells: [] };
  #proposal = null;

  constructor(map, form) {
    this.map = map;
    $("ask-preview").onclick = () => operate($("ask-preview"), () => this.#ask(form.choice));
    $("apply").onclick = () => operate($("apply"), () => this.#apply());
    $("discard").onclick = () => this.#close();
    $("preview").onkeydown = (event) => {
      if (event.key === "Escape") this.#close();
    };
  }

  get epoch() {
    return this.#inForce.epoch;
  }

  setPlan(plan) {
    this.#inForce = plan;
    if (!this.#proposal) this.#draw(plan);
  }

  async #ask(strategy) {
    const proposal = await change("POST", "rebalance", { dry_run: true, strategy });
    if (proposal.after.cells_moved === 0) {
      this.#close();
      return `${proposal.strategy} would leave the plan as it is.`;
    }
    this.#proposal = proposal;
    const { before, after } = proposal;
    const rows = Object.entries(FIGURES)
      .filter(([key]) => key in after)
      .map(([key, [name, written]]) => {
        const cells = [before, after].map((figures) => element("td", {}, written(figures[key])));
        return element("tr", {}, element("th", { scope: "row" }, name), ...cells);
      });
    $("preview-figures").replaceChildren(...rows);
    setText($("preview-title"), `Preview by ${proposal.strategy}`);
    setText($("preview-moves"), `Moves ${moves(after)}.`);
    const ownerIn = (plan, cell) => plan.servers[plan.owners[cell]];
    const isMoved = (_, cell) => ownerIn(proposal, cell) !== ownerIn(this.#inForce, cell);
    this.#draw({ ...proposal, fragment_cells: [] }, proposal.owners.map(isMoved));
    $("preview").focus();
  }

  async #apply() {
    try {
      const { epoch } = await change("POST", "rebalance", { preview: this.#proposal.preview });
      return `Applied as epoch ${epoch}.`;
    } finally {
      this.#close();
    }
  }

  #close() {
    this.#proposal = null;
    this.#draw(this.#inForce);
    $("ask-preview").focus();
  }

  #draw(plan, moved = null) {
    $("preview").hidden = $("moved-key").hidden = !this.#proposal;
    $("map").classList.toggle("previewing", Boolean(this.#proposal));
    this.map.show({ plan, moved });
  }
}
