#Requires -RunAsAdministrator
<#
.SYNOPSIS
Registers a scheduled task that runs `barcast serve` as you, from boot, whether or not you are logged on.
.PARAMETER Options
More options for `barcast serve`, such as '--alias GOLD=XAUUSD'.
#>
param([string] $Options = '')
$ErrorActionPreference = 'Stop'

$program = (Get-Command barcast.exe).Source
# Spelt out, because a task that starts at boot may not have your profile's variables.
$data = if ($env:BARCAST_DATA_DIR) { $env:BARCAST_DATA_DIR.TrimEnd('\') } else { "$env:LOCALAPPDATA\barcast" }
New-Item -ItemType Directory -Force -Path $data | Out-Null

$line = '/s /c ""{0}" serve --data-dir "{1}" {2} >> "{1}\serve.log" 2>&1"' -f $program, $data, $Options
$task = @{
    TaskName  = 'barcast'
    Action    = New-ScheduledTaskAction -Execute $env:ComSpec -Argument $line
    Principal = New-ScheduledTaskPrincipal -UserId (whoami) -LogonType S4U
    # The second trigger restarts a gateway that has ended, and is ignored while one runs.
    Trigger   = @(
        New-ScheduledTaskTrigger -AtStartup
        New-ScheduledTaskTrigger -Once -At (Get-Date) -RepetitionInterval (New-TimeSpan -Minutes 1)
    )
    # By default a task runs at low priority, and is ended after three days or on battery power.
    Settings  = New-ScheduledTaskSettingsSet -MultipleInstances IgnoreNew -Priority 4 `
        -ExecutionTimeLimit ([TimeSpan]::Zero) -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries
}
Register-ScheduledTask @task -Force | Start-ScheduledTask
Write-Output "barcast now starts at boot. Its log is $data\serve.log"
