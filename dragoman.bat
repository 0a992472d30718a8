@echo off
rem Runs Dragoman from a checkout. The first run makes .venv and installs what it needs.
setlocal
set "here=%~dp0"
set "python=%here%.venv\Scripts\python.exe"
set "place="
if exist "%here%.venv\installed.place" set /p place=<"%here%.venv\installed.place"
if not exist "%python%" goto install
if /i not "%place%\"=="%here%" goto install
fc /b "%here%pyproject.toml" "%here%.venv\installed.toml" >nul 2>nul && goto run

:install
set "base=python"
where py >nul 2>nul && set "base=py -3"
%base% --version >nul 2>nul || (
    echo dragoman: Python 3.15 or newer is needed, and none is on the PATH. Install it. 1>&2
    exit /b 1
)
%base% "%here%bootstrap.py" || exit /b 1

:run
set "PYTHONDONTWRITEBYTECODE="
set "PYTHONHOME="
"%python%" -P -m dragoman %*
exit /b %errorlevel%
