"""The book: the README, the committed notebooks, the gallery, these pages and the docstrings."""

import re
import shutil
import unicodedata
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.search.en import SearchEnglish

ROOT = Path(__file__).parents[1]
#: The reading order, by chapter number. A chapter that is not listed joins the last part.
PARTS = {
    "A tour": [0],
    "Constructions": [1, 2, 3],
    "Moments, partitions and posteriors": [4, 5, 12, 6],
    "Learning from data": [7, 8, 13],
    "Further priors": [9, 14],
    "Your own work": [10, 11],
}
APPENDICES = ["docs/notation", "docs/misprints", "docs/claims", "figures/README", "docs/references"]
MANUAL = [
    "docs/usage",
    "docs/species",
    "docs/extending",
    "docs/accuracy",
    "docs/performance",
    "docs/api",
]

project = "bnp"
author = "The bnp authors"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "notebooks/*.ipynb",
    "docs/*",
    "figures/README.md",
    "bnp/data/datasets/README.md",
]
exclude_patterns = [".*", "build", "bnp-output"]

html_title = "The Dirichlet process and its heirs"
html_theme = "sphinx_book_theme"
html_theme_options = {"use_fullscreen_button": False}
html_context = {"default_mode": "light"}
html_show_copyright = False
html_domain_indices = False
html_static_path = ["book.css", "book.js"]
html_css_files = ["book.css"]
html_js_files = ["book.js"]
copybutton_prompt_text = r">>> |\.\.\. "
copybutton_prompt_is_regexp = True

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_code_prompt_show = "Show the code"
nb_code_prompt_hide = "Hide the code"

# Checks and DataFrames arrive as HTML, so MathJax must find the dollars in them by itself.
myst_mathjax_classes = "math|check|text_html"
mathjax4_config = {
    "tex": {"inlineMath": [["$", "$"], [r"\(", r"\)"]]},
    "output": {"linebreaks": {"inline": False}},
    # Screen readers get MathML. MathJax's own speech needs a server, which a book on disk lacks.
    "options": {"menuOptions": {"settings": {"enrich": False, "assistiveMml": True}}},
}
PACKAGES = ROOT / "build/node_modules"
MATHJAX = PACKAGES / "@mathjax/mathjax-tex-font/tex-mml-svg-mathjax-tex.js"
if MATHJAX.exists():
    html_static_path += [str(MATHJAX), str(PACKAGES / "mathjax")]  # which has the extensions
    mathjax_path = MATHJAX.name

autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False


class SearchWithoutAccents(SearchEnglish):
    """English search that finds "Lévy" under "Levy" too."""

    def split(self, text: str) -> list[str]:
        """List the words of a text, with their accents and without."""
        bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
        return super().split(f"{text} {bare}")


def contents(pages: set[str]) -> dict[str, list[str]]:
    """Group the book's pages under the captions of its contents."""
    chapters = sorted(page for page in pages if page.startswith("notebooks/"))
    parts = {
        caption: [page for n in numbers for page in chapters if f"/{n:02}_" in page]
        for caption, numbers in PARTS.items()
    }
    listed = sum(parts.values(), [])
    parts["Your own work"] += [page for page in chapters if page not in listed]
    parts["Appendices"] = [page for page in APPENDICES if page in pages]
    others = pages - {root_doc, *chapters, *APPENDICES, *MANUAL}
    parts["The package"] = MANUAL + sorted(others, key=str.lower)
    return parts


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """Give the README a table of contents, which a repository's viewer does not have to show."""
    if name == root_doc:
        for caption, pages in contents(app.env.found_docs).items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""]
            source[0] += "\n".join(lines)


def link_to_checks(app: Sphinx, name: str, source: list[str]) -> None:
    """Write the links to checks as HTML, since Sphinx knows no anchor inside an output."""
    if name == "docs/claims":
        link = r"\[(Chapter \w+)\]\((\S+?)\.ipynb(#check-\w+)\)"
        source[0] = re.sub(link, r'<a href="\2.html\3">\1</a>', source[0])


def describe_images(app: Sphinx, doctree: nodes.document) -> None:
    """Give each image of a chapter the alt text that its output holds."""
    path = app.env.doc2path(app.env.docname)
    if path.suffix != ".ipynb":
        return
    cells = nbformat.read(path, as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    images = [image for image in doctree.findall(nodes.image) if "alt" not in image]
    for image, picture in zip(images, pictures):
        settings = picture.metadata.get("image/png", {})
        image["alt"] = settings.get("alt", "The plot that the code above draws")


def add_index(app: Sphinx, error: Exception | None) -> None:
    """Serve the README as the front page."""
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    """Hand the steps above to Sphinx."""
    app.add_search_language(SearchWithoutAccents)
    app.connect("source-read", add_contents)
    app.connect("source-read", link_to_checks)
    app.connect("doctree-read", describe_images)
    app.connect("build-finished", add_index)
