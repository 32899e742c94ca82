speak = declare_dependency(
  link_with: static_library('speak', 'speak.c', dependencies: program_runner),
  dependencies: [hangfs, program_runner],
)
foreach name : ['durability', 'hangs', 'large_reads', 'manners', 'others']
  program = executable(name, name + '.c', dependencies: speak)
  on_each_backend += [['nbd', 'nbd ' + name, program, ordio_nbd]]
endforeach
