site_name: unimkl
site_description: Multiple kernel learning, certified by the duality gap
use_directory_urls: false # so that the site also opens from the disk
theme:
  name: material
  font: false
  features:
    - navigation.tabs
    - navigation.indexes
    - navigation.footer
    - content.code.copy
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
extra_css:
  - https://cdn.jsdelivr.net/npm/katex@0.19.9/dist/katex.min.css
  - style.css
extra_javascript:
  - https://cdn.jsdelivr.net/npm/katex@0.19.9/dist/katex.min.js
  - https://cdn.jsdelivr.net/npm/katex@0.19.9/dist/contrib/auto-render.min.js
  - formulas.js
hooks: [tools/site.py]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - md_in_html
  - pymdownx.superfences
  - pymdownx.highlight
  - pymdownx.arithmatex: { generic: true }
  - toc: { permalink: true, toc_depth: 3 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
            merge_init_into_class: true
            docstring_section_style: list
nav:
  - Home: index.md
  - Tutorial:
      - tutorial.md
      - gallery.md
  - How-to guides:
      - Fit data:
          - study.md
          - estimators.md
          - data.md
          - kernels.md
          - tuning.md
          - inspection.md
          - storage.md
          - large.md
      - State and solve a problem:
          - solvers.md
          - extending.md
          - losses.md
          - regularisers.md
          - oracle.md
  - Explanation:
      - derivation.md
      - mathematics.md
      - architecture.md
      - theory.md
      - studies.md
      - Notebooks:
          - notebooks/index.md
          - notebooks/1-from-primal-to-dual.md
          - notebooks/2-your-own-loss-and-norm.md
          - notebooks/3-three-algorithms.md
          - notebooks/4-sparsity.md
          - notebooks/5-bounds.md
  - Reference:
      - catalogue.md
      - defaults.md
      - scale.md
      - performance.md
      - API:
          - api/problems.md
          - api/estimators.md
          - api/kernels.md
          - api/losses.md
          - api/inspection.md
          - api/testing.md
          - api/theory.md
      - changelog.md
