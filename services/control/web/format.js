// How figures are written.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export const count = (value) => whole.format(value);
export const ratio = (value) => value.toFixed(2);
export const percent = (value, digits = 0) => `${(100 * value).toFixed(digits)}%`;
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
/** A long id, such as a Kubernetes pod's, keeps its end, which tells it from the others. */
export const shortName = (id) => (id.length > 16 ? `…${id.slice(-8)}` : id);
export const clock = (seconds) => timeOfDay.format(seconds * 1000);
export const duration = (seconds) => `${count(Math.ceil(1000 * seconds))}\u00a0ms`;

/** The figures of a plan, each with its name and its way of being written. */
export const FIGURES = {
  waste: ["Waste", ratio],
  peak: ["Peak", ratio],
  cross: ["Cross", (value) => percent(value, 1)],
  fragments: ["Fragments", count],
  max_utilisation: ["Busiest", percent],
  avatars: ["Avatars", count],
};

export const moves = ({ cells_moved, avatars_moved }) =>
  `${counted(cells_moved, "cell")}, ${counted(avatars_moved, "avatar")}`;
