# Precompiles the header that every file of git starts with. Reading windows.h is otherwise most of the build's time.
USERS_OF_HEADER = $(filter-out compat/% sha1dc/%,$(OBJECTS))
common.h.gch:
	echo '#include "git-compat-util.h"' >common.h
	$(CC) $(ALL_CFLAGS) -x c-header common.h -o $@
$(USERS_OF_HEADER): common.h.gch
$(USERS_OF_HEADER): private EXTRA_CPPFLAGS += -include common.h
