from hpcguide.pages.notes import NoteReader


def test_what_a_cancelled_job_is_not_blamed_for():
    written = "".join(f"16 g1:70 failed {status} sleep 5 &\n" for status in (1, 127, 143, -1))
    notes = NoteReader(lambda: written).take()
    assert [note.statuses[0] for note in notes if not note.is_a_signals_doing] == [1, 127]
