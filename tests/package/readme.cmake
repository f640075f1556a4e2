# The README shows examples/chat.cpp word for word. That program answers a question, and reports a bad path.
file(READ README.md readme)
file(READ examples/chat.cpp source)
string(FIND "${readme}" "${source}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "README.md does not show examples/chat.cpp as it is")
endif()

execute_process(COMMAND ${PROGRAM} ${MODEL} "Who art thou?" OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
if(NOT text MATCHES " the [a-zA-Z]+ ")
  message(FATAL_ERROR "The README's program wrote no English: ${text}")
endif()

execute_process(COMMAND ${PROGRAM} no-such-model "Who art thou?" RESULT_VARIABLE code ERROR_VARIABLE error)
if(NOT code STREQUAL 1 OR NOT error MATCHES "no-such-model")
  message(FATAL_ERROR "The README's program met a bad path with exit ${code}: ${error}")
endif()
