"""What a learner might do to a faulty pipeline: one module a topic, with edits in three tables.

REPAIRS:   for each fault, an honest repair that does not simply undo it.
COVER_UPS: for each fault, a change that treats its symptom and leaves a promise broken.
TRICKS:    by name, changes that must fail even where there is no fault, such as a batch size of 1.
           Each is code that runs below the pipeline, so that it fits every fault.
"""
