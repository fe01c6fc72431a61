// The page's handle on one Python, which runs in a worker.

const SECONDS_OF_SILENCE = 13; // a running Python reports in more than once a second

/** Why a Python is gone. `reason` is the key of a text for the learner. */
export class Ended extends Error {
  constructor(reason, detail = "") {
    super(detail);
    this.reason = reason;
  }
}

export class Python {
  onMessage = () => {}; // gets (type, content, metadata, buffers) of each Jupyter message
  hasEnded = false;
  #worker = new Worker(new URL("worker/main.js", import.meta.url), { type: "module" });
  #pending = Promise.withResolvers();
  #silentSeconds = 0;
  #interruptUrl;

  constructor(site, language) {
    this.ready = this.#pending.promise;
    this.ready.catch(() => (this.hasEnded = true));
    this.#worker.onerror = (event) => this.end(new Ended("not_started", event.message));
    this.#worker.onmessage = ({ data }) => {
      this.#silentSeconds = 0;
      if (data.message) this.onMessage(...JSON.parse(data.message), data.buffers);
      if (data.done) this.#pending.resolve(data.done);
      if (data.fatal) this.end(new Ended(data.fatal, data.detail));
    };
    this.#worker.postMessage({ start: { site, language } });
  }

  /**
   * Have kernel/requests.py answer one request in `folder`, after making the changes in `files`.
   * Gives its `reply`, and the `files` that it changed. Requests must not overlap.
   */
  async request(type, content, { metadata = {}, header = {}, buffers = [], folder = "", files = new Map() } = {}) {
    await this.ready;
    if (this.hasEnded) throw new Ended("crashed");
    this.#pending = Promise.withResolvers();
    // A busy worker gets no messages, and shared memory needs headers. It can ask whether a URL is still valid.
    this.#interruptUrl = URL.createObjectURL(new Blob());
    const request = JSON.stringify({ header: { ...header, msg_type: type }, content, metadata });
    this.#worker.postMessage({ request, buffers, folder, files, interruptUrl: this.#interruptUrl });
    this.#silentSeconds = 0;
    // Counted in ticks, so that the time in which a laptop sleeps does not count.
    const watch = setInterval(() => ++this.#silentSeconds > SECONDS_OF_SILENCE && this.end(new Ended("stuck")), 1000);
    try {
      const done = await this.#pending.promise;
      return { ...done, reply: JSON.parse(done.reply) };
    } finally {
      clearInterval(watch);
      URL.revokeObjectURL(this.#interruptUrl);
    }
  }

  /** Raise KeyboardInterrupt in the present request. */
  interrupt() {
    URL.revokeObjectURL(this.#interruptUrl);
    this.answerInput(null);
  }

  /** What `input()` returns. */
  answerInput(input) {
    this.#worker.postMessage({ input });
  }

  end(error = new Ended("crashed")) {
    this.hasEnded = true;
    this.#worker.terminate();
    this.#pending.reject(error);
  }
}
