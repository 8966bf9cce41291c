// Unpacks what page.py wrote.

const ARRAYS = {
  uint8: Uint8Array,
  int8: Int8Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  return withArrays(header, new Uint8Array(buffer, 4 + length));
}

function withArrays(value, bytes) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((each) => withArrays(each, bytes));
  if (value.array) return interleaved(value, bytes);
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [key, withArrays(each, bytes)]),
  );
}

// The file holds all first bytes of the numbers, then all second ones.
function interleaved({ array, start, length }, bytes) {
  const numbers = new ARRAYS[array](length);
  const width = numbers.BYTES_PER_ELEMENT;
  const target = new Uint8Array(numbers.buffer);
  for (let byte = 0; byte < width; byte++) {
    const first = start + byte * length;
    for (let i = 0; i < length; i++) target[i * width + byte] = bytes[first + i];
  }
  return numbers;
}
