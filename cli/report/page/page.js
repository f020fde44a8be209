// Lays out the report, and ties its one search box to every section.

/** @type {RunReport} */
const report = JSON.parse(document.getElementById("report")?.textContent ?? "");

const navigationBar = addElement(document.body, "nav");
addElement(navigationBar, "strong", { textContent: "instr" });
const page = addElement(document.body, "main");
addElement(page, "h1", { textContent: report.title, title: report.title });

const facts = addElement(page, "dl");
for (const [name, value] of report.facts) {
  const fact = addElement(facts, "div");
  addElement(fact, "dt", { textContent: name });
  addElement(fact, "dd", { textContent: value });
}

const searchHandlers = report.sections.map(({ title, caption, view, data }) => {
  const section = addElement(page, "section", { id: title.toLowerCase().replaceAll(" ", "-") });
  addElement(navigationBar, "a", { textContent: title, href: `#${section.id}` });
  addElement(addElement(section, "h2", { textContent: title }), "small", { textContent: caption });
  return VIEWS[view](section, data);
});

const notes = addElement(page, "ul", { className: "notes" });
for (const note of report.notes) addElement(notes, "li", { textContent: note });
facts.after(notes);

const searchBox = addElement(navigationBar, "input", {
  type: "search",
  placeholder: "Search functions",
});
searchBox.ariaLabel = searchBox.placeholder;

function applySearch() {
  const text = searchBox.value.toLowerCase();
  for (const handleSearch of searchHandlers)
    handleSearch?.({ text, isMatch: (name) => name.toLowerCase().includes(text) });
}
searchBox.oninput = applySearch;
applySearch();
