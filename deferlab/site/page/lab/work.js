// The learner's work as a whole: hand out the course, download everything, and bring a download back.

import { fetchBundle } from "../bundle.js";

export class Work {
  constructor({ site, language, text, pythons }, files) {
    Object.assign(this, { site, language, text, pythons, files });
  }

  /** Bring the learner's copy up to date, never overwriting an edit. Gives what they should be told. */
  async handOut() {
    const { site, language, files } = this;
    const bundle = site.files[`edition-${language}`];
    const key = `deferlab ${site.root} handed out ${language}`;
    const present = await files.paths();
    const wanted = site.editions[language].paths;
    const isNew = !present.has(language) || localStorage.getItem(key) === bundle;
    let news = [];
    if (!isNew) {
      ({ news } = await this.#ask("hand_out", { language, course: site.course }));
    } else if (!wanted.every((path) => present.has(path))) {
      const originals = [...(await fetchBundle(site.root + bundle))];
      const relative = originals.map(([path, bytes]) => [path.slice(site.course.length + 1), bytes]);
      await files.apply(new Map(relative.filter(([path]) => !present.has(path))));
    }
    localStorage.setItem(key, bundle);
    return news;
  }

  async download(name) {
    let zip;
    const { news } = await this.#ask("pack", {}, [], (...message) => ([zip] = message.at(-1)));
    if (zip) {
      const href = URL.createObjectURL(new Blob([zip], { type: "application/zip" }));
      Object.assign(document.createElement("a"), { href, download: `deferlab-${name.trim() || "work"}.zip` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }
    return news;
  }

  async bringBack(file) {
    const languages = Object.keys(this.site.editions);
    return (await this.#ask("bring_back", { languages }, [new Uint8Array(await file.arrayBuffer())])).news;
  }

  async #ask(type, content, buffers, onMessage) {
    const python = this.pythons.take();
    if (onMessage) python.onMessage = onMessage;
    try {
      return await this.files.request(python, type, content, { buffers, folder: this.language });
    } finally {
      python.end();
    }
  }
}
