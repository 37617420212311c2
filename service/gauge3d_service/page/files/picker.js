// A place to drop or choose files and folders. Each drop adds to the earlier ones.
import { button, fill, make, row } from "../dom.js";
import { counted, size } from "../words.js";
import { wantedInFolder } from "./kinds.js";

const isHidden = ({ path }) => path.split("/").some((part) => part.startsWith("."));
const isSame = (one, other) => one.path === other.path && one.file.size === other.file.size && one.file.lastModified === other.file.lastModified;
const byPath = (one, other) => one.path.localeCompare(other.path, "en", { numeric: true });

async function filesIn(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    found.push(...(await Promise.all(batch.map(filesIn))).flat());
  }
  return found;
}

// The items can only be read during the event, so all are taken before anything is awaited.
async function dropped({ items }) {
  const taken = [...items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return (await Promise.all(taken.map(([entry, file]) => (entry?.isDirectory ? filesIn(entry) : { path: file.name, file })))).flat();
}

export function picker(name, title, hint, onChange) {
  const [list, remark] = [make("ul", { className: "chosen" }), make("small", { className: "dim", role: "status" })];
  let [files, drops] = [[], 0];

  function change(now, said) {
    files = now;
    fill(list, files.map((file) => make("li", {},
      make("span", {}, file.path), make("small", { className: "dim" }, size(file.file.size)),
      button("Remove", () => remove(file), { "aria-label": `Remove ${file.path}` }),
    )));
    fill(remark, said);
    onChange();
  }

  function remove(file) {
    const place = files.indexOf(file);
    change(files.filter((other) => other !== file));
    (list.querySelectorAll("button")[Math.min(place, files.length - 1)] ?? element.querySelector("button")).focus();
  }

  function add(found) {
    const inFolders = found.filter(({ path }) => path.includes("/"));
    const wanted = wantedInFolder(inFolders.filter((file) => !isHidden(file))).sort(byPath);
    const drop = drops++;
    const added = [...found.filter((file) => !inFolders.includes(file)), ...wanted].filter((file) => !files.some((other) => isSame(file, other)));
    const left = inFolders.filter((file) => !wanted.includes(file) && !isHidden(file));
    const said = left.length ? `Left out ${counted(left.length, "file")} of other kinds, such as ${left[0].path}.` : !found.length && "That holds no files.";
    change([...files, ...added.map((file) => ({ ...file, drop }))], said);
  }

  function chooser(text, properties) {
    const input = make("input", { type: "file", multiple: true, hidden: true, ...properties });
    input.onchange = () => {
      add([...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
      input.value = "";
    };
    return [button(text, () => input.click()), input];
  }

  const element = make("section", { className: "drop", id: name, role: "group", "aria-label": title },
    make("h2", {}, title), make("p", { className: "dim" }, hint),
    row(chooser("Choose files", { name }), chooser("Choose a folder", { webkitdirectory: true })), list, remark,
  );
  element.ondragover = (event) => {
    event.preventDefault();
    element.classList.add("over");
  };
  element.ondragleave = () => element.classList.remove("over");
  element.ondrop = (event) => {
    event.preventDefault();
    element.classList.remove("over");
    dropped(event.dataTransfer).then(add, (error) => fill(remark, `That cannot be read: ${error.message}`));
  };
  return { element, files: () => files };
}
