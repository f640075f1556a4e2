# The README shows examples/generate.cpp word for word, and that program continues a prompt.
file(READ README.md readme)
file(READ examples/generate.cpp source)
string(FIND "${readme}" "${source}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "README.md does not show examples/generate.cpp as it is")
endif()

execute_process(COMMAND ${PROGRAM} ${MODEL} "And God said" OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
if(NOT text MATCHES " the [a-zA-Z]+ ")
  message(FATAL_ERROR "The README's program wrote no English: ${text}")
endif()
