// The page's state in its URL: #view=serve&rate=200. A small dropped file travels in it too,
// deflated. It is all after the #, which no server is sent.

const LONGEST_TEXT = 1 << 20, LONGEST_PACKED = 24000;

async function packed(text) {
  const stream = new Blob([text]).stream().pipeThrough(new CompressionStream('deflate'));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));
}

function unpacked(letters) {
  const bytes = Uint8Array.from(atob(letters.slice(0, LONGEST_PACKED)), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'))).text();
}

export async function addressOf(view, values, text) {
  const parameters = new URLSearchParams({view, ...values});
  const letters = text !== undefined && text.length <= LONGEST_TEXT && await packed(text);
  if (letters && letters.length <= LONGEST_PACKED) parameters.set('file', letters);
  return `#${parameters}`;
}

export async function readAddress() {
  const {view, file, ...values} = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  try {
    return {view, values, text: file && await unpacked(file)};
  } catch {
    throw new Error('The file in this link is cut short or damaged. Copy the whole link, or drop the file again.');
  }
}
