// A notebook's kernel. It is up at once and queues its requests; it takes a Python when it first needs one.

const INFO = {
  status: "ok",
  protocol_version: "5.3",
  implementation: "deferlab",
  banner: "",
  help_links: [],
  language_info: {
    name: "python",
    mimetype: "text/x-python",
    file_extension: ".py",
    codemirror_mode: { name: "ipython", version: 3 },
    pygments_lexer: "ipython3",
  },
};

export function kernelClass({ BaseKernel, KernelMessage }, { pythons, text }, { files, documents, showStatus }) {
  return class Kernel extends BaseKernel {
    #python;
    #queue = [];
    #parent; // the request that output belongs to

    async handleMessage(message) {
      if (message.header.msg_type === "input_reply") return this.#python?.answerInput(message.content.value);
      // JupyterLite's own queue would drop a widget's messages whenever a cell fails.
      if (this.#queue.push(message) === 1) this.#work();
    }

    interrupt() {
      this.#abortCells();
      this.#python?.interrupt();
    }

    dispose() {
      super.dispose();
      this.#python?.end();
    }

    async #work() {
      while (this.#queue.length && !this.isDisposed) {
        const request = (this.#parent = this.#queue[0]);
        const type = request.header.msg_type;
        this.#send("status", { execution_state: "busy" });
        const reply = request.isAborted ? { status: "aborted" } : await this.#answer(request).catch(this.#failed);
        if (type.endsWith("_request")) this.#send(type.replace("_request", "_reply"), reply);
        this.#send("status", { execution_state: "idle" });
        if (type === "execute_request" && reply.status === "error" && request.content.stop_on_error) this.#abortCells();
        this.#queue.shift();
      }
    }

    #abortCells() {
      for (const request of this.#queue.slice(1)) request.isAborted = request.header.msg_type === "execute_request";
    }

    async #answer({ header, content, metadata, buffers }) {
      const type = header.msg_type;
      if (type === "kernel_info_request") return INFO;
      if (!this.#python && !["execute_request", "complete_request", "inspect_request"].includes(type)) {
        if (type === "comm_open") this.#send("comm_close", { comm_id: content.comm_id, data: {} });
        return { status: type === "is_complete_request" ? "complete" : "ok", comms: {}, history: [] };
      }
      if (!this.#python) {
        this.#python = pythons.take();
        this.#python.onMessage = (...message) => this.#send(...message);
        await showStatus(text.starting, this.#python.ready);
      }
      // A button may be about to read the notebooks, and a cell to import an open file.
      await documents.saveAll((path) => content.data?.method === "custom" || !path.endsWith(".ipynb"));
      return files.request(this.#python, type, content, { header, metadata, buffers, folder: this.location });
    }

    #failed = (error) => {
      const message = [text[error.reason ?? "not_saved"], error.message].filter(Boolean).join("\n");
      const content = { ename: "Error", evalue: message, traceback: [message] };
      if (this.#python?.hasEnded) this.#python = null;
      if (this.#parent.header.msg_type === "execute_request") this.#send("error", content);
      else if (!this.isDisposed) documents.warn(message);
      return { status: "error", ...content };
    };

    #send(msgType, content, metadata = {}, buffers = []) {
      if (this.isDisposed) return;
      const channel = msgType.endsWith("_reply") ? "shell" : msgType === "input_request" ? "stdin" : "iopub";
      const parentHeader = this.#parent.header;
      const { session } = parentHeader;
      this._sendMessage(KernelMessage.createMessage({ channel, msgType, session, parentHeader, content, metadata, buffers }));
    }
  };
}
