site_name: unimkl
theme: readthedocs
nav:
  - index.md
  - mathematics.md
  - study.md
  - estimators.md
  - data.md
  - tuning.md
  - inspection.md
  - kernels.md
  - storage.md
  - solvers.md
  - extending.md
  - losses.md
  - regularisers.md
  - catalogue.md
  - oracle.md
  - architecture.md
  - scale.md
  - large.md
  - theory.md
  - studies.md
  - performance.md
  - api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_source: false, show_root_heading: true, merge_init_into_class: true }
