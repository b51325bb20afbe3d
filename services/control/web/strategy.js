// Choosing a strategy and its settings, and swapping to it.

import { operate } from "./account.js";
import { change, read } from "./api.js";
import { $, element, setText } from "./dom.js";

export class StrategyForm {
  #strategies = [];
  #inUse = null;

  constructor() {
    $("strategy").onchange = () => this.#showChosen();
    $("strategy-form").onsubmit = (event) => {
      event.preventDefault();
      const choice = this.choice;
      operate($("swap"), async () => {
        await change("PUT", "strategy", choice);
        return `${choice.name} makes the next plan.`;
      });
    };
  }

  /** What the form shows, which need not be in use. Settings at their defaults are left out. */
  get choice() {
    const value = (input) => (input.type === "checkbox" ? input.checked : input.value);
    const inputs = [...$("settings").querySelectorAll("input")];
    const changed = inputs.filter((input) => String(value(input)) !== input.dataset.standard);
    const settings = Object.fromEntries(changed.map((input) => [input.name, value(input)]));
    return { name: $("strategy").value, settings };
  }

  /** Follows a swap from anywhere, and otherwise leaves what the operator is typing alone. */
  async refresh() {
    const inUse = await read("strategy");
    if (JSON.stringify(inUse) === JSON.stringify(this.#inUse)) return;
    this.#strategies = await read("strategies");
    this.#inUse = inUse;
    $("strategy").replaceChildren(
      ...this.#strategies.map(({ name, available }) =>
        element(
          "option",
          { value: name, selected: name === inUse.name, disabled: !available },
          name,
        ),
      ),
    );
    setText($("in-use"), `in use: ${inUse.name}`);
    this.#showChosen();
  }

  #showChosen() {
    const chosen = this.#strategies.find(({ name }) => name === $("strategy").value);
    if (!chosen) return;
    const values = {
      ...chosen.settings,
      ...(chosen.name === this.#inUse.name && this.#inUse.settings),
    };
    setText($("description"), chosen.description);
    $("settings").replaceChildren(
      ...Object.entries(chosen.settings).map(([name, standard]) =>
        element("label", {}, name, settingInput(name, standard, values[name])),
      ),
    );
  }
}

function settingInput(name, standard, value) {
  const kinds = {
    boolean: { type: "checkbox", checked: /^(true|1)$/i.test(value) },
    number: { type: "number", step: "any", value },
    string: { value },
  };
  const input = element("input", { name, ...kinds[typeof standard] });
  input.dataset.standard = standard;
  return input;
}
