/* The agent's domain number, where pmdaproc.sh looks for it */
#define PERFEVENT 127
