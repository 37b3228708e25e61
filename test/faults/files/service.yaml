# What the fault run for files serves.
ninefold: 1

service:
  name: files

resources:
  doc:
    fields:
      serial: { type: integer, required: true }
      cover: { type: file, required: true }
      body: { type: file, required: true }

auth: none
