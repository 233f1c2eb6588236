site_name: orbifield
site_description: Learn material properties from structures, and explain them
strict: true
use_directory_urls: false  # so that the pages also open from a folder

theme:
  name: material
  font: false  # no requests to other hosts
  features: [content.code.copy, navigation.sections]

nav:
  - Home: index.md
  - tutorial.md
  - discover.md
  - Guides:
      - how-to.md
      - files.md
      - tables.md
      - measurements.md
      - substitute.md
      - propose.md
      - phases.md
      - fetch.md
      - recipes.md
      - explaining.md
      - reports.md
      - streaming.md
  - Descriptors:
      - voronoi.md
      - soap.md
      - matrices.md
  - Evidence:
      - models.md
      - magnets.md
      - accuracy.md
      - speed.md
      - study-orbital-field.md
      - study-uranium-order.md
  - Reference:
      - reference.md
      - api.md
      - model-file.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

hooks: [scripts/api_reference.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/api_reference.py]
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            line_length: 80
