// Make UTC this worker's local time, as on Airflow's workers. Emscripten takes the zone from Date alone.

class UtcDate extends Date {
  constructor(...parts) {
    super(...(parts.length > 1 ? [UtcDate.UTC(...parts)] : parts));
  }

  getTimezoneOffset() {
    return 0;
  }
}

for (const part of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds"]) {
  UtcDate.prototype[`get${part}`] = Date.prototype[`getUTC${part}`];
}
globalThis.Date = UtcDate;
