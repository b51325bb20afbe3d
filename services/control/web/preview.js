// Which plan the map shows: the one in force, or a dry run that an operator may then apply.

import { operate } from "./account.js";
import { Refusal, change } from "./api.js";
import { assignColours } from "./colours.js";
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
    else if (this.#proposal.epoch < plan.epoch) this.#compareAgain();
    else this.#show(this.#proposal);
  }

  async #ask(strategy) {
    const proposal = await change("POST", "rebalance", { dry_run: true, strategy });
    if (proposal.after.cells_moved === 0) {
      this.#close();
      return `${proposal.strategy} would leave the plan as it is.`;
    }
    this.#warn("");
    this.#show(proposal);
    $("preview").focus();
    if (proposal.epoch < this.epoch) await this.#compareAgain();
  }

  /** The plan in force has changed, so ask what the previewed plan would move now. */
  async #compareAgain() {
    const { preview } = this.#proposal;
    this.#warn("Out of date: the plan in force has changed.", true);
    const answer = await change("POST", "rebalance", { dry_run: true, preview }).catch((e) => e);
    if (this.#proposal?.preview !== preview) return;
    if (answer instanceof Error) {
      const cause = answer instanceof Refusal ? answer.message : "the balancer did not answer";
      return this.#warn(`Out of date: ${cause}.`, true);
    }
    this.#warn(`Out of date: made for an earlier plan. It is compared with epoch ${answer.epoch}.`);
    this.#show(answer);
  }

  #warn(text, blocksApply = false) {
    setText($("preview-warning"), text);
    $("apply").disabled = blocksApply;
  }

  #show(proposal) {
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
  }

  /** With `epoch`, the balancer refuses if the plan in force is no longer the one compared. */
  async #apply() {
    const { preview, epoch } = this.#proposal;
    try {
      const applied = await change("POST", "rebalance", { preview, epoch });
      this.#close();
      return `Applied as epoch ${applied.epoch}.`;
    } catch (error) {
      if (this.#proposal) await this.#compareAgain();
      throw error;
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
    assignColours(this.#inForce.servers, plan, this.map.world.columns);
    this.map.show({ plan, moved });
  }
}
