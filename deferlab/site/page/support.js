// What the course needs of a browser, and which language its user reads.

/** The key of the text that says what this browser lacks, or nothing. */
export async function whatIsMissing() {
  if (!globalThis.WebAssembly?.Suspending) return "no_stack_switching";
  try {
    localStorage.getItem("deferlab");
    await new Promise((resolve, reject) => {
      const opening = indexedDB.open("deferlab-probe");
      opening.onsuccess = () => resolve(opening.result.close());
      opening.onerror = reject;
    });
  } catch {
    return "no_storage";
  }
}

/** The languages on offer, with those that the browser prefers first. */
export function byPreference(languages) {
  const base = (code) => code.toLowerCase().split(/[-_]/)[0];
  const preferred = navigator.languages.flatMap((wanted) => languages.filter((code) => base(code) === base(wanted)));
  return [...new Set([...preferred, ...languages])];
}
