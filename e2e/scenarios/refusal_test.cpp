#include "e2e/scenarios/steps.h"
