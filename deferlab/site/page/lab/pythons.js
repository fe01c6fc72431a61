// Hand out Pythons. One is always started ahead of need, so that a lesson's first cell does not wait for it.

import { Python } from "../python.js";

const SPARE_AFTER = 8000; // ms: starting the next one would slow down the first cells of this one

export class Pythons {
  #spare;

  constructor(site, language) {
    this.start = () => new Python(site, language);
    this.#spare = this.start();
  }

  /** A Python that nobody has used. It may still be starting. */
  take() {
    const python = this.#spare && !this.#spare.hasEnded ? this.#spare : this.start();
    this.#spare = null;
    const renew = () => (this.#spare ??= this.start());
    python.ready.then(() => setTimeout(renew, SPARE_AFTER), () => {});
    return python;
  }
}
