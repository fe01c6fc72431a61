// Fetch what building/bundles.py packs. It is gzipped ahead of time, so the server needs no setting for that.

/** The content of a gzipped file, as a Response. */
export async function gunzipped(url, headers = {}) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${response.status}: ${url}`);
  return new Response(response.body.pipeThrough(new DecompressionStream("gzip")), { headers });
}

/** The files of a bundle: a Map from path to bytes. */
export async function fetchBundle(url) {
  const bytes = new Uint8Array(await (await gunzipped(url)).arrayBuffer());
  let end = bytes.indexOf(10) + 1;
  const sizes = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  return new Map(sizes.map(([path, size]) => [path, bytes.subarray(end, (end += size))]));
}
