"""How to propose points, and when to stop a trial. Nothing here knows of storage."""
