"""Any ray study, by its format."""

from pathlib import Path

from scenarios.errors import InputError
from scenarios.formats import require_format
from scenarios.settings import SiteSettings
from scenarios.studies.insite import insite_files, read_insite
from scenarios.studies.ray_tables import ray_table_files, read_ray_tables
from scenarios.studies.study import MAX_BYTES, Study


def study_files(path: Path) -> list[Path]:
    """Every file that `read_study` reads. `path` is the study's folder, or an InSite file in it."""
    require_format(path, "imported rays", "ray study")
    folder = path if path.is_dir() else path.parent
    files = ray_table_files(folder) or insite_files(folder)
    if not files:
        raise InputError(
            f"{folder}: it holds neither Wireless InSite's *.paths.t*.r*.p2m files nor a "
            'paths.csv. In InSite, request the output "Propagation paths".'
        )
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise InputError(f"{folder}: the study is over the limit of {MAX_BYTES >> 30} GB.")
    return files


def read_study(path: Path, settings: SiteSettings) -> Study:
    """A Wireless InSite study, or a folder of ray tables."""
    files = study_files(path)
    return (read_insite if files[0].suffix.lower() == ".p2m" else read_ray_tables)(files, settings)
