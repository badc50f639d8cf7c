site_name: treegen
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - Start: index.md
  - tutorial.md
  - Guides:
      - A credit policy: guides/credit.md
      - Shaping a tree by hand: guides/shaping.md
      - A boosted model into dbt: guides/dbt.md
      - A hand-written policy: guides/policy.md
      - Review in Excel: guides/excel.md
      - Review in CI: guides/ci.md
      - A warehouse: guides/warehouse.md
  - Reference:
      - language.md
      - commands.md
      - editing.md
      - tables.md
      - learners.md
      - recipe.md
      - scorecards.md
      - reasons.md
      - evidence.md
      - importing.md
      - exchange.md
      - sql.md
      - verifying.md
      - javascript.md
      - questions.md
      - editors.md
      - api.md
      - api-reference.md
      - benchmarks.md
      - architecture.md
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/generated_docstrings.py]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            show_source: false
            show_root_toc_entry: false
            show_bases: false
            show_labels: false
            show_signature_annotations: true
            inherited_members: true
            members_order: [__all__, source]
            separate_signature: true
