# The twin comes first and has all of ordio's names, so nothing is taken from the real library.
stand_ins = static_library('sim-stand-ins', 'stand_ins.c', dependencies: [sim_headers, support])
rig_in_world = declare_dependency(link_whole: stand_ins, dependencies: [ordio_sim_all_calls, rig])

contract = static_library(
  'sim-contract',
  files(
    'contract/engine.c',
    'contract/files.c',
    'contract/main.c',
    'contract/pipes.c',
    'contract/polling.c',
    'contract/steps.c',
    'contract/tcp.c',
    'contract/terminals.c',
    'contract/threads.c',
    'contract/udp.c',
    'contract/unix.c',
  ),
  dependencies: rig,
)
foreach name, stage : {'on_kernel': rig, 'in_world': rig_in_world}
  program = executable(name, 'contract' / name + '.c', link_whole: contract, dependencies: stage)
  on_each_backend += [['sim', 'contract ' + name, program]]
endforeach

controls = executable('controls', 'controls.c', dependencies: rig_in_world)
on_each_backend += [['sim', 'controls', controls]]

admission = executable(
  'sim-admission',
  '../conversations/admission.c',
  dependencies: [rig_in_world, talk],
)
on_each_backend += [['sim', 'admission in_world', admission]]

test('slack', executable('slack', 'slack.c', dependencies: rig_in_world), suite: 'sim')
test('races', executable('races', 'races.c', dependencies: rig_in_world), suite: 'sim')

subject = executable('subject', 'subject.c', dependencies: ordio_sim)
test('runs', find_program('runs.sh'), args: subject, suite: 'sim', timeout: 120)
test('twin symbols', find_program('symbols.sh'), args: [twin_room, sim_room], suite: 'sim')
if with_programs
  test('ordio-sim', find_program('program.sh'), args: ordio_sim_program, suite: 'sim', timeout: 300)
endif
